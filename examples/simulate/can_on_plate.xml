<mujoco model="can_on_plate">
  <include file="scene.xml"/>
  <worldbody>
    <body name="can" pos="0.33 0.16 0.03">
      <freejoint/>
      <geom type="cylinder" size="0.03 0.03" mass="0.1" condim="6" friction="1 0.005 0.002"
            material="steel"/>
      <geom class="trim" type="cylinder" size="0.0308 0.025" rgba="0.1 0.62 0.3 1"/>
      <geom class="trim" type="cylinder" size="0.0312 0.006" rgba="0.98 0.85 0.25 1"/>
    </body>
    <body name="plate" pos="0.33 -0.14 0.005">
      <freejoint/>
      <geom type="cylinder" size="0.07 0.005" mass="0.8" rgba="0.2 0.35 0.7 1"/>
      <geom class="trim" type="cylinder" size="0.061 0.0055" rgba="0.97 0.97 0.95 1"/>
    </body>
  </worldbody>
</mujoco>
