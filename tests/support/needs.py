"""Tests that need a system program skip without it, except in CI."""

import os
import shutil

import pytest


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(program):
    return shutil.which(program) or lacking(program)
