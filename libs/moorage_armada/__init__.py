"""Translation to and from Armada's and Kubernetes' messages. The core knows neither."""
