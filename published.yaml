# The published table in results/: every case on every minor. docs/actions.md says how it is refreshed.
tensorflow: all
targets: [cpu, cuda, metal]
modes: [as-written, eager, graph, xla]
cases: cases

exclude:
  # These are written to be run in a chosen mode.
  - case:
      - bijector-tanh-nan
      - chained-gather-nd
      - graph-drops-epsilon
      - int32-mean-overflows
      - nested-jvp-variable
      - spline-flow-pad-gradient
      - xla-bilinear-resize
      - xla-casts-nan-to-zero
      - zero-weight-hides-nan
    mode: as-written
  # Eager is their reference, and is run for them anyway.
  - case: [graph-drops-epsilon, int32-mean-overflows, xla-bilinear-resize, xla-casts-nan-to-zero, zero-weight-hides-nan]
    mode: eager
  # These choose their own mode, have no function for a mode to act on, or have their bug outside it.
  - case:
      - assert-shapes-passes-scalar
      - bijector-cache-none-gradient
      - broadcast-six-dimensions
      - class-weight-two-outputs
      - cond-runs-other-branch
      - conv2d-empty-sigfpe
      - cumprod-gradient-zero
      - custom-gradient-leak
      - dynamic-stitch-gradient
      - gradient-of-wrong-variable
      - h5-reload-mse
      - jacobian-of-tuple
      - legacy-keras-seed-py312
      - lookup-tables-share-a-file
      - metric-ignores-mask
      - multinomial-zero-prob
      - output-losses-not-logged
      - predict-slow-on-one-row
      - pyfunction-map-hang
      - ragged-rows-lost-in-map
      - reduce-prod-hessian-zero
      - sequential-never-called
      - uniform-hits-maxval-flaky
      - xla-divides-by-zero
      - xla-expm-gradient
      - xla-sparse-reduce-sum
      - xla-summary-scalar
      - xla-vectorized-scan
    mode: [eager, graph, xla]

# Apple's ML Compute fork, the one place where spline-flow-pad-gradient can reproduce, and its control.
builds:
  mlcompute: &mlcompute
    wheel: https://github.com/apple/tensorflow_macos/releases/download/v0.1alpha3/tensorflow_macos-0.1a3-cp38-cp38-macosx_11_0_arm64.whl
    like: 2.4
    platform: macos-arm64
  mlcompute-off:
    <<: *mlcompute
    env: {TF_DISABLE_MLC: 1}
include:
  - {tensorflow: [mlcompute, mlcompute-off], target: cpu, mode: eager}
  - {case: output-losses-not-logged, tensorflow: 2.16.2, mode: as-written, pins: {keras: [3.4.1, 3.5.0]}}
