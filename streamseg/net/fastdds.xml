<?xml version="1.0" encoding="UTF-8"?>
<!-- For a process that receives raw images. Fast DDS would pass them through 512 kB of the
     publisher's shared memory, where a larger best-effort message overwrites itself. This asks
     for them over UDP, into as large a buffer as the kernel allows. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="streamseg" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <userTransports><transport_id>large_udp</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
