"""`rl-harness doctor`: tries each fault on this host, and prints what its victim saw."""

from __future__ import annotations

import importlib.metadata
import platform
import urllib.request

import click

from harness.core.faults import KINDS
from harness.core.faults.host import PowerCut
from harness.files import protection
from harness.inject import capabilities, rehearsal
from harness.report.text import PROTECTIONS
from harness.system import Unsupported, native

_PACKAGES = ("ray", "torch", "tensorflow", "tensorflow-cpu", "gymnasium", "gym")
_COLOURS = {"works": "green", "missing": "red", "not tried": "yellow"}


@click.command()
def command() -> None:
    """Try each fault on this host, and show which error it causes.

    It takes a few seconds, needs no Ray, and touches only loopback and processes of its own.
    """
    click.echo(f"{native.describe_host()}, Python {platform.python_version()}")
    for line in _surroundings():
        click.echo(line)
    family = None
    with rehearsal.upstream() as url:
        for name, kind in KINDS.items():
            if kind.family != family:
                family = kind.family
                click.echo(f"\n{family}" + (", as requests sees it" if family == "network" else ""))
            _show(name, *(_on_the_wire(name, url) if family == "network" else _on_the_host(name)))
    click.echo("\nbeyond the faults")
    for name in capabilities.DETAILS:
        _show(name, *_on_the_host(name))
    name, lack = protection.on_this_host()
    click.echo(f"\nFile protection: {name} ({PROTECTIONS[name]}).")
    if lack:
        click.echo(f"  There is no private view here: {lack}")


def _surroundings() -> list[str]:
    versions = {}
    for package in _PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
    lines = [", ".join(f"{package} {version}" for package, version in versions.items())]
    if "ray" not in versions:
        lines.append("Ray is not installed: check and matrix need the extra rllib or tensorflow")
    proxies = urllib.request.getproxies()
    if {"http", "all"} & proxies.keys() and not urllib.request.proxy_bypass("127.0.0.1"):
        lines.append("An HTTP proxy is set, and gets requests for 127.0.0.1: add that to NO_PROXY")
    return lines


def _on_the_wire(name: str, url: str) -> tuple[str, str]:
    works, seen = capabilities.attempt(name)
    if not works:
        return "missing", seen
    try:
        return "works", rehearsal.rehearse(name, url)
    except Unsupported as error:
        return "missing", str(error)


def _on_the_host(name: str) -> tuple[str, str]:
    if name == PowerCut.kind:
        if protection.on_this_host()[0] == protection.PYTHON_WRITERS:
            return "missing", "this host does not show which files are synced"
        return "not tried", "it is a model; each file operation that it rests on is seen here"
    works, seen = capabilities.attempt(name)
    if not works:
        return "missing", seen
    return "works" if capabilities.is_tried(name) else "not tried", seen


def _show(name: str, state: str, seen: str) -> None:
    click.echo(f"  {name:19} {click.style(f'{state:10}', fg=_COLOURS[state])} {seen}")
