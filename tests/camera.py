"""An RTSP camera on loopback."""

import subprocess
from pathlib import Path

import pytest
from helpers import running

SYSTEM_PYTHON = "/usr/bin/python3"
has_rtsp_server = (
    Path(SYSTEM_PYTHON).exists()
    and not subprocess.run(
        [SYSTEM_PYTHON, "-c", "import gi; gi.require_version('GstRtspServer', '1.0')"], capture_output=True
    ).returncode
)
needs_rtsp = pytest.mark.skipif(not has_rtsp_server, reason="needs GStreamer's RTSP server, which .ci/run installs")


def camera(port, pipeline):
    return running([SYSTEM_PYTHON, Path(__file__).with_name("rtsp_server.py"), port, f"( {pipeline} name=pay0 )"], port)
