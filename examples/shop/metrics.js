import { PrometheusExporter } from '@opentelemetry/exporter-prometheus'
import { MeterProvider } from '@opentelemetry/sdk-metrics'
import { instrument } from 'holdfast/opentelemetry'

/** A route handler that serves Holdfast's metrics in Prometheus's text format. */
export function metricsOf(holdfast) {
  const exporter = new PrometheusExporter({ preventServerStart: true })
  instrument(holdfast, { meterProvider: new MeterProvider({ readers: [exporter] }) })
  return (req, res) => exporter.getMetricsRequestHandler(req, res)
}
