"""Builds the program once, and packs it as a wheel, two npm packages and an archive.

Needs Rust, npm, and Python 3.11 with requirements.txt. Run it on the system that it is for.
"""

import argparse
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import tomllib

ROOT = Path(__file__).resolve().parent.parent
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
NAME = CRATE["name"]
DOCUMENTS = ["README.md", "LICENSE"]
SHELLS = ["bash", "zsh", "fish", "powershell"]

# Each Rust target of a release, with its `process.platform` and `process.arch` in Node.js.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}


def run(*command: str | Path) -> bytes:
    # On Windows, npm is a .cmd file, which only a search with PATHEXT finds.
    program = shutil.which(str(command[0]))
    if program is None:
        sys.exit(f"{command[0]} is not on the PATH")
    done = subprocess.run([program, *command[1:]], cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return done.stdout


def build_wheel(options: list[str], scratch: Path, out: Path) -> Path:
    """Returns the program, taken from the wheel so that every package has the same bytes."""
    run(sys.executable, "-m", "maturin", "build", "--out", scratch / "wheel", *options)
    [wheel] = (scratch / "wheel").glob("*.whl")
    shutil.copy(wheel, out)
    with zipfile.ZipFile(wheel) as files:
        [member] = [name for name in files.namelist() if ".data/scripts/" in name]
        program = Path(files.extract(member, scratch))
    program.chmod(0o755)
    return program


def new_package(folder: Path) -> Path:
    folder.mkdir()
    for name in DOCUMENTS:
        shutil.copy(ROOT / name, folder)
    return folder


def pack_npm(folder: Path, fields: dict[str, object], out: Path) -> None:
    shared = {key: CRATE[key] for key in ["version", "description", "license"]}
    manifest = {"name": folder.name, **shared, **fields}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    run("npm", "pack", folder, "--pack-destination", out, "--loglevel=warn")


def pack_npm_program(program: Path, target: str, scratch: Path, out: Path) -> None:
    system, cpu = PLATFORMS[target]
    folder = new_package(scratch / f"{NAME}-{system}-{cpu}")
    shutil.copy(program, folder)
    libc = {"libc": ["glibc"]} if system == "linux" else {}
    # Yarn would otherwise keep the program in a zip file, where it cannot be run.
    pack_npm(folder, {"os": [system], "cpu": [cpu], **libc, "preferUnplugged": True}, out)


def pack_npm_launcher(scratch: Path, out: Path) -> None:
    folder = new_package(scratch / NAME)
    # Read as text, since a checkout on Windows may have CRLF, which breaks the `#!` line.
    source = (ROOT / "packaging/npm/launcher.mjs").read_text(encoding="utf-8")
    (folder / "launcher.mjs").write_text(source, encoding="utf-8", newline="\n")
    programs = [f"{NAME}-{system}-{cpu}" for system, cpu in PLATFORMS.values()]
    fields = {
        "keywords": CRATE["keywords"],
        "bin": {NAME: "launcher.mjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": dict.fromkeys(programs, CRATE["version"]),
    }
    pack_npm(folder, fields, out)


def pack_archive(program: Path, target: str, scratch: Path, out: Path) -> None:
    folder = new_package(scratch / f"{NAME}-{target}")
    shutil.copy(program, folder)
    (folder / "completions").mkdir()
    for shell in SHELLS:
        script = run(program, "completions", shell)
        (folder / "completions" / f"{NAME}.{shell}").write_bytes(script)
    kind = "zip" if platform.system() == "Windows" else "gztar"
    shutil.make_archive(str(out / folder.name), kind, scratch, folder.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="by default, dist/")
    parser.add_argument("--target", choices=PLATFORMS, help="by default, that of rustc")
    parser.add_argument("--profile", default="release", help="Cargo's; by default, release")
    parser.add_argument("--config", metavar="KEY=VALUE", help="a setting for Cargo")
    args = parser.parse_args()

    target = args.target or run("rustc", "--print", "host-tuple").decode().strip()
    if target not in PLATFORMS:
        sys.exit(f"There is no package for {target}. Use `cargo install --locked --path .`")
    given = {"--profile": args.profile, "--target": args.target, "--config": args.config}
    options = [f"{flag}={value}" for flag, value in given.items() if value]
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        program = build_wheel(options, scratch, out)
        pack_npm_program(program, target, scratch, out)
        pack_npm_launcher(scratch, out)
        pack_archive(program, target, scratch, out)
    print(f"The packages are in {out}")


if __name__ == "__main__":
    main()
