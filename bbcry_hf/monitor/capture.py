"""Copies a microphone to standard output: a line with its rate and channels, then float32 samples.

It is a process of its own because PortAudio may hang when a device goes, and lists devices only as it starts.
"""

import sys

BLOCK_S = 0.25
SEVERAL = b"several\n"


def capture(name: str) -> None:
    import sounddevice

    try:
        device = sounddevice.query_devices(int(name) if name.isdigit() else name or None, "input")
    except ValueError as error:
        sys.stdout.buffer.write(SEVERAL if str(error).startswith("Multiple") else b"")
        return
    rate, channels = int(device["default_samplerate"]), device["max_input_channels"]
    channels = channels if channels <= 8 else 2  # a sound server offers any number, and has few
    frames = int(BLOCK_S * rate)
    with sounddevice.RawInputStream(rate, frames, device["index"], channels, "float32") as stream:
        sys.stdout.buffer.write(f"{rate} {channels}\n".encode())
        while True:
            sys.stdout.buffer.write(stream.read(frames)[0])
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    capture(sys.argv[1])
