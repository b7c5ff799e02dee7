"""Requests and answers of any protocol as plain messages, for people to read.

Translation must be exact, and refuses what it does not know. This must never fail, so it goes by the shape of
each part, and names what it cannot show.
"""
