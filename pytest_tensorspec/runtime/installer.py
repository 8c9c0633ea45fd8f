"""Runs uv with the user's package settings. uv reads its own; those of pip are translated here."""

from __future__ import annotations

import configparser
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from framework_workers.spec import TensorspecError

Progress = Callable[[str], object]

_FOR_UV = {
    "index-url": ("UV_DEFAULT_INDEX", "UV_INDEX_URL"),
    "extra-index-url": ("UV_INDEX", "UV_EXTRA_INDEX_URL"),
    "trusted-host": ("UV_INSECURE_HOST",),
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("ALL_PROXY", "HTTPS_PROXY", "https_proxy"),
    "timeout": ("UV_HTTP_TIMEOUT",),
    "default-timeout": ("UV_HTTP_TIMEOUT",),
}
"""pip's setting, then the variables that say the same to uv. One that the user has set wins."""


def pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """pip's files in its own order, then its variables."""
    home = Path(environ.get("HOME", "~")).expanduser()
    shared = [
        Path(folder) / "pip" / "pip.conf" for folder in environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    ]
    own = [
        home / ".pip" / "pip.conf",
        Path(environ.get("XDG_CONFIG_HOME", home / ".config")) / "pip" / "pip.conf",
    ]
    named = environ.get("PIP_CONFIG_FILE")
    if named and os.path.exists(named):  # It takes the place of the user's own files.
        own = []
    files = [*shared, Path("/etc/pip.conf"), *own, Path(sys.prefix) / "pip.conf", *filter(None, [named])]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([] if named == os.devnull else files)
    except (configparser.Error, UnicodeError) as error:
        raise TensorspecError(
            f"pip's settings say where packages come from, and cannot be read: {error}"
        ) from None
    pairs = [
        pair
        for section in ("global", "install")
        if parser.has_section(section)
        for pair in parser.items(section)
    ]
    pairs += [(name[4:], value) for name, value in environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}


def _uv_names_an_index(environ: Mapping[str, str]) -> bool:
    config = Path(environ.get("XDG_CONFIG_HOME", Path.home() / ".config"))
    files = [
        Path(environ.get("UV_CONFIG_FILE", "uv.toml")),
        config / "uv" / "uv.toml",
        Path("/etc/uv/uv.toml"),
    ]
    return any(file.is_file() and "index" in file.read_text(errors="replace") for file in files)


def uv_settings(environ: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Arguments for `uv pip install`, and its environment."""
    pip, env, arguments = pip_settings(environ), dict(environ), []
    if _uv_names_an_index(environ):
        pip.pop("index-url", None)
    for name, variables in _FOR_UV.items():
        if name in pip and not any(variable in env for variable in variables):
            env[variables[0]] = (
                " ".join(pip[name].split()).partition(".")[0]
                if "timeout" in name
                else " ".join(pip[name].split())
            )
            if name == "extra-index-url":  # pip takes the best version from any index.
                env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")
    for place in pip.get("find-links", "").split():
        if "://" in place or Path(place).exists():
            arguments += ["--find-links", place]
    for file in pip.get("constraint", "").split():
        arguments += ["--constraint", file]
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        arguments.append("--no-index")
    return arguments, env


def run_uv(
    arguments: Sequence[str], env: Mapping[str, str], progress: Progress, keep_open: int
) -> str | None:
    """Run uv, and pass on what it prints. Return the end of that if it fails."""
    from uv import find_uv_bin

    lines: list[str] = []
    with subprocess.Popen(
        [find_uv_bin(), *arguments],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        pass_fds=[keep_open],
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line.rstrip())
                if not line.startswith(" + "):
                    progress(f"  {lines[-1].strip()}")
        except BaseException:
            process.kill()
            raise
    return "\n".join(lines[-15:]) or "uv failed" if process.returncode else None
