# What the first release offered. test_compatibility.py holds every later one to it.
signatures:
  slotpush.planner:Planner.load: bundle=None, *, seed=0, setup=None, library=None, time_limit=None, providers=None,
    threads=1
  slotpush.planner:Planner.observe: self, image
  slotpush.planner:Planner.goal_from_image: self, image, position_tolerance=0.01, angle_tolerance=0.17,
    *, keep_out=()
  slotpush.planner:Planner.goal_from_targets: self, targets, others='free', *, keep_out=()
  slotpush.planner:Planner.goal_from_file: self, path
  slotpush.planner:Planner.plan: self, image, goal, executed=True, *, age=None
  slotpush.planner:Target: object, x, y, yaw=None, position_tolerance=0.01, angle_tolerance=0.17
  slotpush.planner:KeepOut: x_min, y_min, x_max, y_max
  slotpush.planner:Push: x0, y0, x1, y1
statuses:
  push: push
  reached: reached
  no_progress: stuck
  no_safe_push: stuck
  unreachable_goal: stuck
  empty_table: refused
  count_changed: refused
  objects_differ: refused
  too_many_objects: refused
  ambiguous_object: refused
  stale_frame: refused
  blank_frame: refused
  washed_out: refused
  unfamiliar_frame: refused
  occluded: refused
  non_finite: refused
  unsafe_push: refused
environments:
  slotpush/Tabletop-v0: task='rearrange', split=None, library=None, objects=None, look='plain', robot='pusher',
    frames='rectified', setup=None, render_mode=None
  slotpush/Shapes-v0: library_size=10, scene_size=5, split='train', train_scenes=None, split_seed=0, steps=100,
    render_mode=None
  slotpush/RushHour-v0: library_size=10, scene_size=5, split='train', train_scenes=None, split_seed=0,
    steps=100, render_mode=None
commands:
  demo: --bundle --goal --gui --json --library --look --look=plain --look=randomized --objects --out --robot
    --robot=panda --robot=pusher --seed --setup --split --split=all --split=novel --split=test --split=train
    --task --task=clutter --task=place --task=pose --task=rearrange
  plan: --angle-tolerance --bag --bundle --json --library --position-tolerance --providers --seed --setup
    --threads --time-limit --topic
  evaluate: --bundle --episodes --goal --json --library --look --look=plain --look=randomized --objects
    --out --planner --ray --robot --robot=panda --robot=pusher --seed --setup --split --split=all --split=novel
    --split=test --split=train --task --task=clutter --task=place --task=pose --task=rearrange --workers
  pipeline: --device --device=auto --device=cpu --device=cuda --json --library --out --preset --preset=cpu
    --preset=debug --preset=gpu --preset=shipped --ray --seed --setup --supervision --supervision=masks
    --supervision=none --workers
  collect: --episode-pushes --generated --json --library --look --look=plain --look=randomized --out --pushes
    --ray --seed --setup --split --split=all --split=novel --split=test --split=train --workers
  train: --data --device --device=auto --device=cpu --device=cuda --dynamics-steps --init --json --out
    --preset --preset=cpu --preset=debug --preset=gpu --preset=shipped --seed --slot-steps --supervision
    --supervision=masks --supervision=none --workers
  export: --json --out
  inspect: --json --setup
  reproduce: --env --env=rush-hour --env=shapes --episodes --eval-episodes --json --library-size --models
    --out --scene-size --seed --slot-steps --steps --test-scenes --threads --train-scenes --width
  replay: --bundle --json --library --out --pusher-radius
  finetune: --bundle --json --library --log --out --pusher-radius --recording --seed --setup --workers
  calibrate board: --json --out --square
  calibrate table: --intrinsics --json --keep-robot --points --setup --square
  calibrate robot: --frame --hand-eye --json --setup --touched
  calibrate check: --json --points --setup --tolerance
  library add: --color --friction --json --library --mass --name --scale --texture --up --up=-x --up=-y
    --up=-z --up=x --up=y --up=z
  library check: --json --library
  library show: --json --library --out
ros_interfaces:
  action/Hover.action:
  - float64 timeout 300.0
  - '---'
  - string code
  - string reason
  - '---'
  - string reason
  action/Push.action:
  - std_msgs/Header header
  - string tool_link
  - float64 speed
  - geometry_msgs/Pose approach
  - geometry_msgs/Pose descend
  - geometry_msgs/Pose push
  - geometry_msgs/Pose lift
  - '---'
  - uint8 FAILED=0
  - uint8 DONE=1
  - uint8 UNREACHABLE=2
  - uint8 outcome
  - string message
  - '---'
  - string phase
  action/Rearrange.action:
  - sensor_msgs/Image goal_image
  - string goal_file
  - Target[] targets
  - string frame_id
  - bool keep_others
  - float64 position_tolerance 0.01
  - float64 angle_tolerance 0.17
  - uint32 max_pushes 30
  - float64 timeout 600.0
  - '---'
  - string code
  - string reason
  - uint32 pushes
  - SeenObjects seen
  - float64[] position_errors
  - float64[] angle_errors
  - '---'
  - string code
  - string reason
  - uint32 pushes
  - float64[] position_errors
  - float64[] angle_errors
  msg/SeenObject.msg:
  - string name
  - geometry_msgs/Pose pose
  - uint8 symmetry
  - float64 radius
  msg/SeenObjects.msg:
  - std_msgs/Header header
  - SeenObject[] objects
  msg/Target.msg:
  - string name
  - float64 from_x
  - float64 from_y
  - float64 x
  - float64 y
  - float64 yaw
  - bool use_yaw
ros_launch_arguments:
  planner.launch.xml: setup image camera_info params use_sim_time rviz
  sim.launch.xml: setup task look robot push_time demo episodes seed rviz
ros_parameters:
  autostart: true
  library: ''
  bundle: ''
  record: ''
  compressed: false
  push_action: push
  time_limit: 2.0
  threads: 1
  seed: 0
  dry_run: true
  require_hover: true
  tool_rpy:
  - 3.141592653589793
  - 0.0
  - 0.0
  use_stamps: true
  settle_time: 0.2
  patience: 15.0
  camera_timeout: 2.0
  executor_timeout: 5.0
  preview: true
