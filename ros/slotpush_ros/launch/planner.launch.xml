<!-- The planner for a real camera and robot. It starts as a dry run. -->
<launch>
  <arg name="setup" description="The setup file."/>
  <arg name="image" description="The camera's raw colour topic, without /compressed."/>
  <arg name="camera_info" default="camera_info" description="Its CameraInfo topic."/>
  <arg name="depth" default="depth" description="Depth that is aligned with the image. It needs use_depth."/>
  <arg name="masks" default="masks" description="A segmenter's label image. It needs use_masks."/>
  <arg name="params" default="$(find-pkg-share slotpush_ros)/config/planner.yaml" description="Parameters."/>
  <arg name="use_sim_time" default="false"/>
  <arg name="rviz" default="false"/>

  <!-- Stock Fast DDS loses most full-size frames. A profile that the environment names comes first. -->
  <let name="shipped_profile" value="$(find-pkg-share slotpush_ros)/config/fastdds.xml"/>
  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(env FASTRTPS_DEFAULT_PROFILES_FILE $(var shipped_profile))"/>

  <node pkg="slotpush_ros" exec="planner" name="slotpush" output="screen">
    <param from="$(var params)"/>
    <param name="setup" value="$(var setup)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
    <remap from="masks" to="$(var masks)"/>
  </node>
  <node pkg="rviz2" exec="rviz2" if="$(var rviz)" args="-d $(find-pkg-share slotpush_ros)/config/slotpush.rviz"/>
</launch>
