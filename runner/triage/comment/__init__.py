"""The Markdown comment to paste into the issue.

`document.comment` puts it together from the parts that `tables`, `notes` and `outputs` render. Much
of what they show is a stranger's text, so all of it goes through `reports.escaping`.
"""
