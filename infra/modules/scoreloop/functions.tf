resource "google_service_account" "function" {
  for_each = local.functions

  project      = google_project_service.api["iam"].project
  account_id   = each.value.id
  display_name = "${local.name}: ${each.key}"
}

resource "google_cloudfunctions2_function" "this" {
  for_each = local.functions

  project  = local.project
  location = var.region
  name     = each.value.id
  labels   = merge(local.labels, { function = each.key, config = local.blueprint.config_hash })

  build_config {
    runtime           = local.blueprint.runtime
    entry_point       = each.key
    service_account   = google_service_account.builder[0].name
    docker_repository = google_artifact_registry_repository.images[0].id
    source {
      storage_source {
        bucket = google_storage_bucket.source[0].name
        object = google_storage_bucket_object.archive[each.key].name
      }
    }
  }

  service_config {
    service_account_email = "${google_service_account.function[each.key].account_id}@${local.account_domain}"
    # Pub/Sub in the same project counts as internal.
    ingress_settings                 = "ALLOW_INTERNAL_ONLY"
    available_memory                 = "${each.value.mebibytes}Mi"
    available_cpu                    = "1" # the least with which an instance takes several requests at once
    timeout_seconds                  = each.value.timeout_seconds
    max_instance_request_concurrency = each.value.concurrency
    max_instance_count               = lookup(var.max_instances, each.key, each.value.max_instances)
    environment_variables            = merge(each.value.environment, { SCORELOOP_REGION = var.region })
  }

  # New code must find its columns and its descriptors there already.
  depends_on = [
    google_project_service.api,
    google_bigquery_table.table,
    google_monitoring_metric_descriptor.gauge,
    google_artifact_registry_repository_iam_member.builder,
    google_project_iam_member.builder_logs,
    google_project_iam_member.builder_source,
  ]
}
