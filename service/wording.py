"""Errors in a request's terms. The readers name a command's options, which a client lacks."""

import re

_WAYS_OUT = {
    r"Give a table with ([\w, ]+), or give --masks\.$": (
        r"Send a table with \1 in the field 'boxes', or masks in the field 'masks'."
    ),
    r"Give --masks, or a table with mask,object\.$": "Send masks in the field 'masks'.",
    r"(add )?--channels none(?=( if they are separate images)?\.$)": (
        "send each in a request of its own"
    ),
    r", or each centre as x,y with --object-size(?=\.?$)": "",
}
"""Each is held to the end of a message, where no name of the user's is."""


def for_client(message: str) -> str:
    for option, field in _WAYS_OUT.items():
        message = re.sub(option, field, message)
    return message
