"""`triage --shrink` holds the very cells in which the bug was seen."""

import json

import pytest

from tests.support import NEW, OLD, needs_old, tfmatrix

# Keras 3 refuses `lr`, so on NEW the script gets to its print only with legacy Keras.
REPORT = f"""\
# The sum is wrong

TensorFlow version: {OLD}

```python
import tensorflow as tf
unused = 12345
optimizer = tf.keras.optimizers.SGD(lr=0.5)
print(tf.ones(2) / 8 if optimizer else None)
```

It gives [0.125 0.125].
"""


@needs_old
@pytest.mark.tensorflow
@pytest.mark.exhaustive
def test_a_bug_that_was_last_seen_with_legacy_keras_is_shrunk_with_legacy_keras(tmp_path):
    (tmp_path / "bug.md").write_text(REPORT)
    options = "--tf", NEW, "--mode", "as-written", "--backend", "native", "--no-swap", "--json"
    done = tfmatrix("triage", "bug.md", "--shrink", *options, cwd=tmp_path)
    triage = json.loads(done.stdout)["triage"]
    assert triage["legacy"]["verdict"] == "reproduced"
    assert "Not shrunk" not in done.stderr
    smaller = triage["comment"].partition("A smaller script")[2].partition("<details>")[0]
    assert "tf.ones(2)" in smaller
    assert "unused" not in smaller
