# RMSprop in torch's form.
name: rmsprop
