"""Reading and editing YAML and JSON files, so that only the edited lines change.

Loading a file and dumping it again would lose its comments and its style. So elements.py parses it as kubectl does,
and keeps the position of each value. An edit is a `Splice` (splice.py): a range of the text, and what replaces it.
diff.py shows splices as a unified diff.

text.py turns a file's bytes into text and back in the same encoding, and replaces the file atomically. dump.py writes
new documents, which have no style to keep.
"""
