"""Controllers: their triggers, their work queue and the runtime that drives them."""

from schedbus.control.context import Context
from schedbus.control.controller import Controller, TerminalError
from schedbus.control.triggers import Change, Trigger, on
from schedbus.control.writer import diff

__all__ = ["Change", "Context", "Controller", "TerminalError", "Trigger", "diff", "on"]
