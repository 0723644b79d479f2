"""The engines that run programs on the CPU."""
