import numpy as np

values = np.array([1, 2, 3])
print(np.in1d(values, [2]))
