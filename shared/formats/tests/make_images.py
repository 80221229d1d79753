"""Writes the files in images/, and in pillow.txt what Pillow reads from each. Needs Pillow and NumPy."""

import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

FOLDER = Path(__file__).parent / "images"
HEIGHT, WIDTH = 11, 19
NOISE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 8), dtype=np.uint8)
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
ORIENTATION_TAG = 0x0112


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def write_png(name: str, depth: int, colour_type: int, pixel_bytes: int, interlaced: bool = False) -> None:
    """For the kinds that Pillow reads but cannot write."""
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    rows = [row for y, x, dy, dx in passes for row in NOISE[y::dy, x::dx, :pixel_bytes]]
    row_bytes = (WIDTH * depth + 7) // 8 if depth < 8 else None
    data = zlib.compress(b"".join(b"\0" + row.tobytes()[:row_bytes] for row in rows))
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, colour_type, 0, 0, interlaced)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    (FOLDER / name).write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


def write_images() -> None:
    rgba = Image.fromarray(NOISE[..., :4])
    rgb = rgba.convert("RGB")
    for mode in ["1", "L", "LA", "RGB", "RGBA"]:
        rgba.convert(mode).save(FOLDER / f"mode_{mode.lower()}.png")
    rgb.quantize(13).save(FOLDER / "palette.png")
    rgb.quantize(40).save(FOLDER / "palette_alpha.png", transparency=bytes(range(0, 240, 8)))
    rgb.save(FOLDER / "colour_key.png", transparency=rgb.getpixel((3, 2)))
    write_png("grey_2_bit.png", 2, 0, 1)
    write_png("grey_16_bit.png", 16, 0, 2)
    write_png("rgb_16_bit.png", 16, 2, 6)
    write_png("rgba_16_bit.png", 16, 6, 8)
    write_png("interlaced.png", 8, 2, 3, interlaced=True)

    rgb.convert("L").save(FOLDER / "grey.jpg")
    Image.frombytes("CMYK", rgba.size, rgba.tobytes()).save(FOLDER / "cmyk.jpg")
    rgb.save(FOLDER / "progressive.jpg", progressive=True)
    for subsampling in ["4:4:4", "4:2:2", "4:2:0"]:
        rgb.save(FOLDER / f"chroma_{subsampling.replace(':', '')}.jpg", subsampling=subsampling)
    exif = Image.Exif()
    for code in range(1, 10):
        exif[ORIENTATION_TAG] = code
        rgb.save(FOLDER / f"orientation_{code}.jpg", exif=exif, optimize=True)
    exif[ORIENTATION_TAG] = 6
    rgb.save(FOLDER / "orientation_6.png", exif=exif)


def describe(path: Path) -> str:
    """The file's name, height, width, channels, and the Adler-32 of its samples."""
    image = ImageOps.exif_transpose(Image.open(path))
    if "transparency" in image.info:
        image = image.convert("RGBA")
    elif image.mode in ("1", "P", "CMYK"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    samples = np.atleast_3d(np.asarray(image))
    if image.mode == "I;16":
        samples = (samples >> 8).astype(np.uint8)
    return " ".join(map(str, [path.name, *samples.shape, zlib.adler32(samples.tobytes())])) + "\n"


if __name__ == "__main__":
    write_images()
    (FOLDER.parent / "pillow.txt").write_text("".join(map(describe, sorted(FOLDER.iterdir()))))
