"""Just enough of H.264 and H.265 bitstreams to tell what their decoders keep quiet about."""

from collections.abc import Iterator

_START = b"\0\0\1"
_SLICE, _IDR_SLICE, _SPS = 1, 5, 7
_HEVC_SEI = (39, 40)
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)


def split(data: bytes, length_bytes: int) -> Iterator[bytes]:
    """A packet's NAL units, each after its length or, if `length_bytes` is 0, a start code."""
    if not length_bytes:
        yield from filter(None, data.split(_START)[1:])
        return
    at = 0
    while (start := at + length_bytes) < len(data):
        at = start + int.from_bytes(data[at:start])
        if at > start:
            yield data[start:at]


def without_sei(data: bytes, extradata: bytes) -> bytes:
    """An H.265 packet less its supplemental information, which some cameras write wrongly."""
    size = (extradata[21] & 3) + 1 if len(extradata) > 22 and extradata[0] == 1 else 0
    units = (unit for unit in split(data, size) if unit[0] >> 1 & 63 not in _HEVC_SEI)
    return b"".join((len(unit).to_bytes(size) if size else _START) + unit for unit in units)


class FrameNumbers:
    """Finds lost reference frames by H.264's frame_num (7.4.3). FFmpeg hides them unflagged."""

    def __init__(self, extradata: bytes) -> None:
        is_avcc = len(extradata) > 8 and extradata[0] == 1
        self._length_bytes = (extradata[4] & 3) + 1 if is_avcc else 0
        self._bits = self._plane_bits = 0
        self._gaps_allowed = False
        self._previous: int | None = None
        for unit in [extradata[8:]] if is_avcc else split(extradata, 0):
            if unit[0] & 31 == _SPS:
                self._read_sps(_Bits(unit))

    def follows_a_loss(self, data: bytes, late: bool) -> bool:
        """Call for every packet. `late` says that its timestamp leaves room for lost frames."""
        for unit in split(data, self._length_bytes):
            kind = unit[0] & 31
            if kind == _SPS:
                self._read_sps(_Bits(unit))
            elif kind in (_SLICE, _IDR_SLICE) and self._bits:
                bits = _Bits(unit[:32])
                bits.skip_codes(3)  # first_mb_in_slice, slice_type, pic_parameter_set_id
                bits.take(self._plane_bits)
                number, previous = bits.take(self._bits), self._previous
                skips = previous is not None and (number - previous) % (1 << self._bits) > 1
                if unit[0] & 0x60:  # a reference frame
                    self._previous = number
                elif skips:
                    self._previous = number - 1
                # An encoder may also leave gaps on purpose, or count anew without an IDR frame.
                return skips and kind == _SLICE and (late or not (self._gaps_allowed or number < 2))
        return False

    def _read_sps(self, bits: "_Bits") -> None:
        """7.3.2.1.1, as far as gaps_in_frame_num_value_allowed_flag."""
        profile, self._plane_bits = bits.take(24) >> 16, 0
        bits.skip_codes(1)
        if profile in _HIGH_PROFILES:
            full_chroma = bits.code() == 3
            self._plane_bits = 2 * bits.take(1) if full_chroma else 0
            bits.skip_codes(2)
            bits.take(1)
            for index in range((12 if full_chroma else 8) * bits.take(1)):
                scale = 8
                for _ in range((16 if index < 6 else 64) * bits.take(1)):
                    code = bits.code()
                    scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
                    if not scale:
                        break
        self._bits = min(bits.code() + 4, 16)
        order_type = bits.code()
        if order_type == 1:
            bits.take(1)
            bits.skip_codes(2)
            bits.skip_codes(min(bits.code(), 255))
        bits.skip_codes(2 if order_type == 0 else 1)
        self._gaps_allowed = bool(bits.take(1))


class _Bits:
    """Reads a NAL unit's payload. Past its end there are zeros."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:1024].replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload), 8 * len(payload)

    def take(self, count: int) -> int:
        self._left = max(0, self._left - count)
        taken, self._value = divmod(self._value, 1 << self._left)
        return taken

    def code(self) -> int:
        """An unsigned Exp-Golomb code."""
        zeros = self._left - self._value.bit_length()
        return max(0, self.take(2 * zeros + 1) - 1)

    def skip_codes(self, count: int) -> None:
        for _ in range(count):
            self.code()
