"""Reads web sources, and tells a publisher's edit from anything else that happens to a site.

`reader` is the entry point. Two words recur. A *wall* is a page shown in the place of the content, such as
a maintenance text, a bot challenge or a sign-in form. *Site lines* are lines of a page's text that belong to
the site and not to the document, such as a footer or a site-wide warning.
"""
