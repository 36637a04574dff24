"""Imported by the fork server of `support.forked`, so that its children start with everything loaded and compiled."""

import gc

from remora.cli.main import build_app
from remora.service.app import create_app
from remora.service.settings import Settings

build_app()
create_app(Settings("sqlite:///never-opened.db")).state.keeper.rehearse()
gc.freeze()
