# A batch job that needs little memory, but fills the page cache: it writes 400 MiB and reads it three times.
import os

block = os.urandom(1 << 20)
with open("/var/tmp/data", "wb") as out:
    for _ in range(400):
        out.write(block)
for _ in range(3):
    with open("/var/tmp/data", "rb") as data:
        while data.read(1 << 20):
            pass
