"""Finds the engines that tests run. An absent one skips its tests, or fails them where CI requires it."""

import os
import shutil
from importlib import import_module
from importlib.util import find_spec

import pytest


def program(title, *names):
    return next(filter(None, map(shutil.which, names)), None) or absent(title)


def package(name):
    return import_module(name) if find_spec(name.partition(".")[0]) else absent(name)


def absent(title):
    give_up = pytest.fail if os.environ.get("HUSHTAB_REQUIRE_ENGINES") else pytest.skip
    give_up(f"{title} is not installed")
