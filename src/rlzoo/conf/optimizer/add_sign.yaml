# Steps doubled or skipped, as the gradient agrees in sign with its average or not.
name: add_sign
