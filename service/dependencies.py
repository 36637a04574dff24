"""How a route finds the controller and its REM."""

from typing import Annotated

from fastapi import Depends, Request

from remora.rem_store.rem import Rem
from remora.service.controller import Controller


async def _controller(request: Request) -> Controller:
    return request.app.state.controller


async def _rem(request: Request) -> Rem:
    return request.app.state.controller.rem


ControllerDep = Annotated[Controller, Depends(_controller)]
RemDep = Annotated[Rem, Depends(_rem)]
