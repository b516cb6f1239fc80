"""One bucket. Each method is the operation of that name."""

from tests.fake_aws.shapes import Refusal


class S3:
    def __init__(self, bucket):
        self.bucket = bucket
        self.objects = {}
        self.damage = lambda content: content

    def put_object(self, request):
        self.objects[self._key(request)] = request["Body"]
        return {}

    def get_object(self, request):
        # Without the right to list the bucket, S3 does not admit that a key is missing.
        if self._key(request) not in self.objects:
            raise Refusal("AccessDenied", "Access Denied", 403)
        return {"Body": self.damage(self.objects[request["Key"]])}

    def delete_object(self, request):
        self.objects.pop(self._key(request), None)
        return {}

    def head_bucket(self, request):
        self._key({"Key": "", **request})
        return {}

    def _key(self, request):
        if request["Bucket"] != self.bucket:
            raise Refusal("NoSuchBucket", "The specified bucket does not exist", 404)
        return request["Key"]
