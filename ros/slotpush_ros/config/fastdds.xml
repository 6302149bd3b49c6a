<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS with room for whole camera frames. Give it to the camera's driver too: see ros/README.md.
     It names no transport, so it changes nothing about which machines are reached.
     Fast DDS makes its shared-memory segment twice the larger of these sizes. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="slotpush" is_default_profile="true">
    <rtps>
      <sendSocketBufferSize>8388608</sendSocketBufferSize>
      <listenSocketBufferSize>8388608</listenSocketBufferSize>
    </rtps>
  </participant>
</profiles>
