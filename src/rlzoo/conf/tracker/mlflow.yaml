# Also send the config, metrics, pictures and videos to MLflow.
name: mlflow
