<!-- The whole loop in simulation. This is no dry run, so it keeps to a namespace that no real robot serves. -->
<launch>
  <arg name="setup" default="$(find-pkg-share slotpush_ros)/config/sim_setup.yaml"/>
  <arg name="bundle" default="compact" description="compact needs no download."/>
  <arg name="task" default="place" description="place, rearrange, pose or clutter."/>
  <arg name="look" default="plain" description="plain or randomized."/>
  <arg name="robot" default="pusher" description="pusher or panda."/>
  <arg name="push_time" default="1.0" description="Seconds that a push lasts."/>
  <arg name="demo" default="true" description="Send goals. With false, send your own."/>
  <arg name="episodes" default="3"/>
  <arg name="seed" default="0"/>
  <arg name="rviz" default="false"/>

  <!-- Stock Fast DDS loses most full-size frames. A profile that the environment names comes first. -->
  <let name="shipped_profile" value="$(find-pkg-share slotpush_ros)/config/fastdds.xml"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(var shipped_profile))"/>

  <node pkg="slotpush_ros" exec="simulator" name="simulator" namespace="sim" output="screen">
    <param name="setup" value="$(var setup)"/>
    <param name="task" value="$(var task)"/>
    <param name="look" value="$(var look)"/>
    <param name="robot" value="$(var robot)"/>
    <param name="push_time" value="$(var push_time)"/>
    <param name="seed" value="$(var seed)"/>
  </node>
  <node pkg="slotpush_ros" exec="planner" name="slotpush" namespace="sim" output="screen">
    <param name="setup" value="$(var setup)"/>
    <param name="bundle" value="$(var bundle)"/>
    <param name="dry_run" value="false"/>
  </node>
  <node pkg="slotpush_ros" exec="demo" name="demo" namespace="sim" output="screen" if="$(var demo)">
    <param name="task" value="$(var task)"/>
    <param name="episodes" value="$(var episodes)"/>
    <param name="seed" value="$(var seed)"/>
  </node>
  <node pkg="rviz2" exec="rviz2" namespace="sim" if="$(var rviz)"
        args="-d $(find-pkg-share slotpush_ros)/config/slotpush.rviz"/>
</launch>
