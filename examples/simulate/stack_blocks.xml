<mujoco model="stack_blocks">
  <include file="scene.xml"/>
  <worldbody>
    <body name="red_block" pos="0.33 -0.15 0.028">
      <freejoint/>
      <geom type="box" size="0.028 0.028 0.028" mass="0.08" rgba="0.88 0.18 0.16 1"/>
    </body>
    <body name="blue_block" pos="0.33 0.14 0.028">
      <freejoint/>
      <geom type="box" size="0.036 0.036 0.028" mass="0.8" rgba="0.16 0.36 0.85 1"/>
    </body>
  </worldbody>
</mujoco>
