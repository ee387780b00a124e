"""Seeded mutations of a file's bytes."""

import re

BOUNDARY_INTEGERS = (
    *(0, 1, 0x7F, 0xFF, 0x100, 0x1000, 0x7FFF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF),
    0x7FC00000,  # a float32 NaN
)
BOUNDARY_LITERALS = (
    *(b"0", b"-1", b"1e9", b"1e308", b"1e-9"),
    *(b"nan", b"inf", b"", b"99999999999", b"null"),
)


def mutate_bytes(content, rng):
    """Return `content` with up to five bit flips, overwrites, deletions or duplications."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        if not content:
            break
        # Favor the headers, which are at the start of most formats and at the end of ZIP and TIFF.
        distance = rng.randrange(min(len(content), rng.choice([400, 1200])))
        offset = rng.choice(
            [distance, distance, len(content) - 1 - distance, rng.randrange(len(content))]
        )
        operation = rng.randrange(9)
        if operation < 2:
            content[offset] ^= 1 << rng.randrange(8)
        elif operation == 2:
            content[offset] = rng.randrange(256)
        elif operation < 5:
            width, start = rng.choice([2, 4]), offset - offset % 2
            value = rng.choice(BOUNDARY_INTEGERS) % 256**width
            content[start : start + width] = value.to_bytes(width, "little")
        elif operation == 5:
            del content[offset : offset + rng.choice([1, 16, len(content)])]
        elif operation == 6:
            content[offset:offset] = content[offset : offset + rng.choice([1, 8, 200])]
        elif matches := list(re.finditer(rb"-?\d[\d.]*", bytes(content[:4000]))):
            match = rng.choice(matches)
            content[slice(*match.span())] = rng.choice(BOUNDARY_LITERALS).ljust(len(match[0]))
    return bytes(content)
