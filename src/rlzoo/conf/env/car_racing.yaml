# CarRacing from pixels on Bézier tracks, as levels for a curriculum.
name: car_racing
