# Steps scaled by e or 1/e, as the gradient agrees in sign with its average or not.
name: power_sign
