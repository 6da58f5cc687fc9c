"""The code that runs on a node: Python 3.6 or newer, standard library only.

The desktop never imports this package. It sends the text to the node, where `loader` keeps it in
memory. Strings here are in the node's file-system encoding, and `wire` carries their bytes
unchanged, so non-ASCII paths work under the C locale too.
"""
