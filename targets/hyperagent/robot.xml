<!-- A robot that moves in a vertical plane, with a torso and two legs of two joints each. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>
  <default>
    <geom type="capsule" size="0.025" friction="0.9" conaffinity="0"/>
    <joint axis="0 1 0"/>
    <default class="leg">
      <joint range="-1.2 1.2" damping="0.5" armature="0.02"/>
    </default>
    <position kp="40" ctrlrange="-1 1" forcerange="-20 20"/>
  </default>
  <worldbody>
    <geom type="plane" size="0 0 1" conaffinity="1"/>
    <body pos="0 0 0.305">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <joint name="pitch"/>
      <geom fromto="-0.3 0 0 0.3 0 0" size="0.045"/>
      <body pos="0.3 0 0" childclass="leg">
        <joint name="front_hip"/>
        <geom fromto="0 0 0 -0.1 0 -0.14"/>
        <body pos="-0.1 0 -0.14">
          <joint name="front_knee"/>
          <geom fromto="0 0 0 0.1 0 -0.14"/>
        </body>
      </body>
      <body pos="-0.3 0 0" childclass="leg">
        <joint name="back_hip"/>
        <geom fromto="0 0 0 -0.1 0 -0.14"/>
        <body pos="-0.1 0 -0.14">
          <joint name="back_knee"/>
          <geom fromto="0 0 0 0.1 0 -0.14"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="front_hip"/>
    <position joint="front_knee"/>
    <position joint="back_hip"/>
    <position joint="back_knee"/>
  </actuator>
</mujoco>
