import os

scale = float(os.environ["SCALE"])
print(scale * 2)
