"""The Lambda function behind the stack's custom resources: what only the account can answer.

`stacks/provider_code.py` joins these modules into one file in the template. So they are ASCII,
need only boto3, import each other's names with `from ... import`, and never define a name twice.
"""
