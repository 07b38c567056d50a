import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from abl_logic.data.pools import image_pool
from abl_logic.data.reading import Reading

SHAPE = np.tril(np.ones((4, 6), int))


def read(*paths, **reading):
    pool = image_pool(list(map(str, paths)), Reading(**reading))
    return pool[np.arange(len(paths))].numpy()


def write_deep(path, pixels):
    """Pillow writes no 16-bit colour."""
    if path.suffix == ".pgm":
        height, width = pixels.shape
        return path.write_bytes(f"P5 {width} {height} 65535\n".encode() + pixels.astype(">u2").tobytes())
    if pixels.ndim == 2:
        return Image.fromarray(pixels.astype(np.uint16)).save(path)
    height, width, channels = pixels.shape
    if path.suffix == ".ppm":
        return path.write_bytes(f"P6 {width} {height} 65535\n".encode() + pixels.astype(">u2").tobytes())
    header = struct.pack(">2I5B", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    ]
    return path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "kind", ["grey.png", "grey.pgm", "grey.tif", "rgb.png", "rgb.ppm", "rgba.png", "la.png"]
)
def test_16_bits_keep_their_picture_and_their_brightness(tmp_path, kind, stream):
    paths = [tmp_path / f"{level}-{kind}" for level in (3, 200, 1000)]
    for path, level in zip(paths, (3, 200, 1000), strict=True):
        ink, opaque = SHAPE * level, np.full(SHAPE.shape, 65535)
        planes = {"rgb": [ink] * 3, "rgba": [ink, ink, ink, opaque], "la": [ink, opaque]}.get(kind[:-4])
        write_deep(path, np.dstack(planes) if planes else ink)
    wanted = np.multiply.outer([3, 200, 1000], SHAPE)[:, None] / 1023
    assert np.allclose(read(*paths, stream=stream), wanted)
    assert np.allclose(read(paths[1], shape=(1, 4, 6), white=1023), wanted[1])
    assert np.allclose(read(paths[1], shape=(1, 4, 6)), SHAPE * 200 / 255)  # A run that saw 8 bits only.


@pytest.mark.parametrize("ink", ["white", "black", "yellow", "#c8c8c8", "grey", "navy"])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_any_ink_shows_on_a_transparent_ground(tmp_path, ink, mode):
    image = Image.new("RGBA", (6, 4), ink)
    image.putalpha(Image.fromarray(SHAPE.astype(np.uint8) * 255))
    image.convert(mode).save(tmp_path / "ink.png")
    ((pixels,),) = read(tmp_path / "ink.png", shape=(1, 4, 6))
    assert pixels[3, 0] == pytest.approx(image.convert("L").getpixel((0, 0)) / 255, abs=0.02)
    assert abs(pixels[3, 0] - pixels[0, 5]) > 0.25


def test_black_and_white_ink_both_show(tmp_path):
    Image.fromarray(np.array([[[0, 255], [255, 255], [0, 0]]], np.uint8)).save(tmp_path / "both.png")
    assert read(tmp_path / "both.png").ravel().tolist() == pytest.approx([0, 1, 0.5], abs=0.01)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_the_common_size_is_the_upright_one(tmp_path, suffix):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (30, 10)).save(tmp_path / f"camera.{suffix}", exif=turned)
    assert read(tmp_path / f"camera.{suffix}").shape == (1, 3, 30, 10)
