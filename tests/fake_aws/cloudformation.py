"""DescribeStacks, for one stack."""

from tests.fake_aws.shapes import Refusal


class CloudFormation:
    def __init__(self, outputs):
        self.name = "benchlab"
        self.status = "CREATE_COMPLETE"
        self.reason = None
        self.outputs = outputs

    def describe_stacks(self, request):
        if request["StackName"] != self.name:
            raise no_such_stack(request)
        stack = {
            "StackName": self.name,
            "CreationTime": "2026-01-01T00:00:00Z",
            "StackStatus": self.status,
        }
        if self.reason:
            stack["StackStatusReason"] = self.reason
        if self.outputs:
            stack["Outputs"] = [
                {"OutputKey": key, "OutputValue": value} for key, value in self.outputs.items()
            ]
        return {"Stacks": [stack]}


def no_such_stack(request):
    return Refusal("ValidationError", f"Stack with id {request['StackName']} does not exist")
