# Steer along a road and round its obstacles.
name: car_controller
