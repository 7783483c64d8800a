"""City notices: announced disruptions, from a file or a pasted text to shapes, times and incidents.

`intake` turns a file into documents. `pipeline` has a reader (`rules` or `llm`) turn each document into
notices, geocodes them and links them to `incidents`. `store` keeps them, and `listings` gives them as rows.
"""
