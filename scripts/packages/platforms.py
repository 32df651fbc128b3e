"""The platforms of a release, and what each package manager calls them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    # What `uname -s` and `uname -m` print, with a dash between them.
    name: str
    npm_os: str
    npm_cpu: str
    # `{glibc}` stands for the version that the binary needs, such as `2_28`.
    wheel_tag: str

    @property
    def archive(self) -> str:
        return f"countersign-{self.name}.tar.gz"

    @property
    def is_linux(self) -> bool:
        return self.npm_os == "linux"


PLATFORMS = [
    Platform("Linux-x86_64", "linux", "x64", "manylinux_{glibc}_x86_64"),
    Platform("Linux-aarch64", "linux", "arm64", "manylinux_{glibc}_aarch64"),
    Platform("Darwin-x86_64", "darwin", "x64", "macosx_11_0_x86_64"),
    Platform("Darwin-arm64", "darwin", "arm64", "macosx_11_0_arm64"),
]
