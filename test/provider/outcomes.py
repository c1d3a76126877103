"""All that a caller can see of a call, in a form that compares equal between providers."""

from support.libcrypto import OpenSSLError, take_errors


def outcome(call, *arguments):
    try:
        result = call(*arguments)
    except OpenSSLError as error:
        return ("failed", error.code, error.reasons)
    return ("succeeded", result, [reason for reason, _ in take_errors()])
