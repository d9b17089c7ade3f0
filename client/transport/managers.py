"""Choosing the service manager of this machine."""

import shutil
import sys

from ...protocol.locations import Locations
from .launchd import LaunchAgent
from .service import Service
from .systemd import SystemdService


def service_for(locations: Locations) -> Service:
    """Return the store's service, installed or not."""
    has_launchd = sys.platform == "darwin" or shutil.which("launchctl")
    return LaunchAgent(locations) if has_launchd else SystemdService(locations)
