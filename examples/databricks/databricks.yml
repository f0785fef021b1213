# Trains weekly and predicts nightly on serverless compute. From this folder:
#   databricks bundle deploy --var schema=main.social --var volume=/Volumes/main/social/lp_spark
bundle:
  name: friend-suggestions

variables:
  schema:
    description: Holds the table messages (sender, receiver, sent_at), and gets suggestions.
  volume:
    description: A volume for the model and for intermediate data.

sync:
  paths: [../..]

artifacts:
  lp_spark:
    type: whl
    path: ../..
    build: python3 -m pip wheel --no-deps --wheel-dir dist .

resources:
  jobs:
    train:
      name: friend-suggestions-train
      schedule:
        quartz_cron_expression: 0 0 1 ? * SUN
        timezone_id: UTC
      environments: &environments
        - environment_key: default
          spec:
            environment_version: "4" # the first with MLlib
            dependencies: [../../dist/*.whl]
      tasks:
        - task_key: train
          environment_key: default
          python_wheel_task:
            package_name: lp_spark
            entry_point: lp-spark
            parameters:
              - train
              - --edges=table:${var.schema}.messages
              - --time=sent_at
              - --as-of={{job.start_time.iso_datetime}}
              - --model=${var.volume}/model
              - --scratch=${var.volume}/scratch

    predict:
      name: friend-suggestions-predict
      schedule:
        quartz_cron_expression: 0 0 4 * * ?
        timezone_id: UTC
      environments: *environments
      tasks:
        - task_key: predict
          environment_key: default
          max_retries: 1
          python_wheel_task:
            package_name: lp_spark
            entry_point: lp-spark
            parameters:
              - predict
              - --edges=table:${var.schema}.messages
              - --time=sent_at
              - --as-of={{job.start_time.iso_datetime}}
              - --model=${var.volume}/model
              - --output=table:${var.schema}.suggestions
              - --scratch=${var.volume}/scratch
