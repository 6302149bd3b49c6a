# The planner's defaults. Copy this file, change it, and give it to planner.launch.xml as params:=FILE.
# `ros2 param describe /slotpush NAME` explains each one. Write seconds with a decimal point.
/**:
  ros__parameters:
    # Read when the node is configured.
    autostart: true
    library: ""
    bundle: ""
    record: ""
    compressed: false
    push_action: push
    time_limit: 2.0
    threads: 1
    seed: 0

    # These take effect at once.
    dry_run: true
    require_hover: true
    tool_rpy: [3.141592653589793, 0.0, 0.0]  # the tool's z points down
    use_stamps: true
    settle_time: 0.2
    patience: 15.0
    camera_timeout: 2.0
    executor_timeout: 5.0
    preview: true
    use_depth: false
    use_masks: false
    facing: false
