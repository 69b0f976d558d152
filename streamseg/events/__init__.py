"""What things do: they appear and leave, cross lines, and enter and exit zones."""
