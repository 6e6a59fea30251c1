<!-- A five-joint arm with a parallel gripper, on a table. Each task's file includes this one. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast" cone="elliptic" impratio="10"/>
  <statistic extent="0.8" center="0.25 0 0.15"/>
  <visual>
    <global offwidth="640" offheight="480"/>
    <quality shadowsize="1024" offsamples="4" numslices="28" numstacks="6" numquads="1"/>
    <headlight ambient="0.5 0.5 0.51" diffuse="0.34 0.34 0.34" specular="0 0 0"/>
    <map znear="0.01" shadowclip="0.62"/>
  </visual>

  <asset>
    <texture name="wood" type="2d" file="wood.png"/>
    <material name="wood" texture="wood" specular="0"/>
    <material name="shell" rgba="0.95 0.95 0.96 1" specular="0.4"/>
    <material name="joint" rgba="0.2 0.22 0.26 1" specular="0.3"/>
    <material name="cap" rgba="0.25 0.6 0.85 1"/>
    <material name="steel" rgba="0.72 0.74 0.78 1" specular="0.7"/>
  </asset>

  <default>
    <geom solref="0.006 1"/>
    <default class="arm">
      <joint axis="0 1 0" armature="0.1" damping="1"/>
      <geom contype="0" conaffinity="0" density="400" material="shell"/>
      <position kp="2500" dampratio="1"/>
      <default class="hub">
        <geom type="cylinder" zaxis="0 1 0" material="joint"/>
      </default>
      <default class="finger">
        <joint type="slide" range="0 0.048" armature="0.1" damping="12"/>
        <geom type="box" contype="1" condim="4" friction="1.2 0.02 0.001" material="joint"/>
      </default>
    </default>
    <default class="trim">
      <geom contype="0" conaffinity="0" mass="0"/>
    </default>
  </default>

  <worldbody>
    <light directional="true" pos="0.42 -0.15 0.9" dir="-0.22 0.15 -1" diffuse="0.3 0.29 0.27"/>
    <camera name="main" pos="0.95 -0.48 0.52" xyaxes="0.55 0.835 0 -0.312 0.205 0.928" fovy="36"/>
    <geom name="table" type="box" size="0.5 1.2 0.02" pos="0.25 0.25 -0.02" material="wood"/>
    <geom class="trim" type="box" size="0.01 1.6 0.5" pos="-0.26 0 0.4" rgba="0.9 0.96 1 1"/>
    <geom class="trim" type="cylinder" size="0.075 0.008" pos="0 0 0.008" material="joint"/>

    <body name="turret" childclass="arm" gravcomp="1" pos="0 0 0.13">
      <joint name="pan" axis="0 0 1"/>
      <geom type="cylinder" size="0.05 0.055" pos="0 0 -0.06"/>
      <geom type="cylinder" size="0.052 0.005" pos="0 0 -0.075" material="cap"/>
      <body name="upper_arm" gravcomp="1">
        <joint name="shoulder"/>
        <geom class="hub" size="0.045 0.056"/>
        <geom class="hub" size="0.032 0.06" material="cap"/>
        <geom type="capsule" size="0.032" fromto="0 0 0 0.24 0 0"/>
        <body name="forearm" gravcomp="1" pos="0.24 0 0">
          <joint name="elbow"/>
          <geom class="hub" size="0.038 0.044"/>
          <geom class="hub" size="0.026 0.048" material="cap"/>
          <geom type="capsule" size="0.026" fromto="0 0 0 0.24 0 0"/>
          <body name="wrist" gravcomp="1" pos="0.24 0 0">
            <joint name="pitch"/>
            <geom class="hub" size="0.03 0.034"/>
            <geom class="hub" size="0.02 0.038" material="cap"/>
            <body name="hand" gravcomp="1">
              <joint name="roll" axis="0 0 1"/>
              <geom type="cylinder" size="0.024 0.025" pos="0 0 -0.03"/>
              <geom type="cylinder" size="0.028 0.005" pos="0 0 -0.052" material="steel"/>
              <geom type="box" size="0.02 0.058 0.013" pos="0 0 -0.07"/>
              <geom type="box" size="0.014 0.061 0.004" pos="0 0 -0.085" material="steel"/>
              <geom type="box" size="0.01 0.018 0.009" pos="0.03 0 -0.068" material="joint"/>
              <camera name="wrist" pos="0.09 0 -0.055" xyaxes="0 1 0 -0.8 0 0.6" fovy="80"/>
              <site name="pinch" pos="0 0 -0.135" group="4"/>
              <body name="left_finger" childclass="finger" gravcomp="1" pos="0 0.005 -0.118">
                <joint name="left_finger" axis="0 1 0"/>
                <geom size="0.012 0.005 0.03"/>
              </body>
              <body name="right_finger" childclass="finger" gravcomp="1" pos="0 -0.005 -0.118">
                <joint name="right_finger" axis="0 -1 0"/>
                <geom size="0.012 0.005 0.03"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="left_finger" body2="right_finger"/>
  </contact>
  <equality>
    <joint joint1="left_finger" joint2="right_finger" solref="0.005 1"/>
  </equality>
  <actuator>
    <position class="arm" joint="pan"/>
    <position class="arm" joint="shoulder"/>
    <position class="arm" joint="elbow"/>
    <position class="arm" joint="pitch"/>
    <position class="arm" joint="roll"/>
    <position joint="left_finger" kp="800"/>
  </actuator>
</mujoco>
