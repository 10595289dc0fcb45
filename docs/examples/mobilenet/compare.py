"""Prints the accuracy on test.npz of the float model, of int8 weights, and of mobilenet.tflite."""

import numpy as np
import tensorflow as tf

test = np.load("test.npz")
images, labels = test["images"], test["labels"]
for folder in ("mobilenet", "small"):
    model = tf.saved_model.load(folder)
    scores = model.signatures["serving_default"](images=images)["output_0"]
    print(f"{folder}: {np.mean(np.argmax(scores, axis=1) == labels):.2%}")

lite = tf.lite.Interpreter("mobilenet.tflite")
lite.allocate_tensors()
(source,), (result,) = lite.get_input_details(), lite.get_output_details()
scale, zero = source["quantization"]
answers = []
for image in np.clip(np.round(images / scale + zero), -128, 127).astype(np.int8):
    lite.set_tensor(source["index"], image[None])
    lite.invoke()
    answers.append(lite.get_tensor(result["index"]).argmax())
floats = sum(tensor["dtype"] == np.float32 for tensor in lite.get_tensor_details())
print(f"mobilenet.tflite: {np.mean(answers == labels):.2%}, {floats} float tensors")
