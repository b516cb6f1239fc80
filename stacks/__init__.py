"""The AWS lab as CDK constructs. Importing this package does not import the CDK."""
