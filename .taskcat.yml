# scripts/smoke synthesizes the templates into a staging folder, beside a copy of this file.
project:
  name: benchlab
  package_lambda: false
  # A host signs its download for its own region.
  s3_regional_buckets: true
  parameters:
    AssetBucket: $[taskcat_autobucket]

# Each is named after its preset. One lab to a region, since vCPU quotas are regional.
tests:
  classic:
    template: templates/classic.json
    regions: [us-east-1]
  isolated:
    template: templates/isolated.json
    regions: [us-west-2]
  graviton:
    template: templates/graviton.json
    regions: [eu-west-1]
