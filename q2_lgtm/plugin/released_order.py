"""The order of parameters in the last release, for actions that take settings objects.

Python callers may pass them by position, so they keep these places and any others come after.
Append the new ones at each release.
"""

RELEASED_ORDER = {
    "analyze": """
        table metadata state_column individual_id_column taxonomy covariates categorical n_topics
        mixing kernel event_columns subject_curves reference_levels n_steps learning_rate
        batch_size hidden_size device random_seed n_threads allow_mixed_samples reference_topics
        cluster_column baseline_until interactions state_order time_origin
    """,
    "analyze_network": """
        taxa metadata state_column individual_id_column pathways metabolites taxonomy covariates
        categorical phenotype_column n_features min_time_points min_prevalence feature_selection
        min_log_bayes_factor dynamics edge_rules max_gap search score max_parents
        prior_sample_size prior_variance n_bootstraps fdr n_folds n_partitions random_seed
        n_threads allow_mixed_samples reference_levels cluster_column state_order time_origin
    """,
    "choose_topics": """
        table metadata state_column individual_id_column covariates categorical min_topics
        max_topics n_repeats num_partitions mixing kernel event_columns subject_curves n_steps
        learning_rate batch_size hidden_size device random_seed n_threads allow_mixed_samples
        cluster_column state_order time_origin
    """,
    "compare_networks": """
        taxa metadata state_column individual_id_column group_column pathways metabolites taxonomy
        covariates categorical phenotype_column n_features min_time_points min_prevalence
        feature_selection min_log_bayes_factor dynamics edge_rules max_gap search score
        max_parents prior_sample_size prior_variance n_bootstraps fdr random_seed n_threads
        allow_mixed_samples cluster_column state_order time_origin
    """,
    "estimate_power": """
        table metadata state_column individual_id_column num_partitions n_threads
        allow_mixed_samples cluster_column state_order time_origin planned_design n_subjects
        n_visits fold_changes features n_changed min_prevalence n_simulations random_seed
    """,
    "evaluate": """
        table metadata state_column individual_id_column taxonomy covariates categorical n_topics
        mixing kernel event_columns subject_curves n_steps learning_rate batch_size hidden_size
        device n_folds tasks compare_with random_seed n_threads allow_mixed_samples cluster_column
        state_order time_origin
    """,
    "evaluate_network": """
        taxa metadata state_column individual_id_column pathways metabolites covariates
        categorical phenotype_column n_features min_time_points min_prevalence feature_selection
        min_log_bayes_factor dynamics edge_rules max_gap search score max_parents
        prior_sample_size prior_variance n_bootstraps fdr n_folds random_seed n_threads
        allow_mixed_samples cluster_column state_order time_origin
    """,
    "fit": """
        table metadata state_column individual_id_column covariates categorical n_topics mixing
        kernel event_columns subject_curves n_steps learning_rate batch_size hidden_size device
        random_seed n_threads allow_mixed_samples reference_topics cluster_column baseline_until
        interactions state_order time_origin
    """,
    "fit_network": """
        taxa metadata state_column individual_id_column pathways metabolites covariates
        categorical phenotype_column n_features min_time_points min_prevalence feature_selection
        min_log_bayes_factor dynamics edge_rules max_gap search score max_parents
        prior_sample_size prior_variance n_bootstraps fdr random_seed n_threads
        allow_mixed_samples cluster_column state_order time_origin
    """,
    "fit_outcome": """
        table metadata state_column individual_id_column outcome_column pathways metabolites
        taxonomy n_threads covariates categorical allow_mixed_samples cluster_column state_order
        time_origin until horizon n_topics n_folds n_repeats n_permutations fold_column
        num_partitions random_seed
    """,
    "predict_outcome": """
        outcome_model table metadata pathways metabolites microbiome_only n_threads state_column
        individual_id_column outcome_column cluster_column
    """,
    "score_features": """
        table metadata state_column individual_id_column taxonomy reference_levels num_partitions
        random_seed n_threads covariates categorical event_columns allow_mixed_samples
        cluster_column baseline_until interactions state_order time_origin min_prevalence
        compositional load_column
    """,
    "score_metrics": """
        metadata state_column individual_id_column table metrics reference_levels random_seed
        n_threads covariates categorical event_columns allow_mixed_samples cluster_column
        baseline_until interactions state_order time_origin
    """,
    "simulate": """
        n_subjects n_time_points n_features n_topics time_effect group_effect exposure_effect
        subject_sd noise_sd autocorrelation missing_visits missing_values depth random_seed
    """,
}
