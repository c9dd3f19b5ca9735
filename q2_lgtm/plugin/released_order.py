"""The order of parameters in the last release, for actions that take settings objects.

Python callers may pass them by position, so they keep these places and any others come after.
Append the new ones at each release.
"""

RELEASED_ORDER = {
    "analyze": """
        table metadata state_column individual_id_column taxonomy covariates categorical n_topics
        mixing kernel event_columns subject_curves reference_levels n_steps learning_rate
        batch_size hidden_size device random_seed n_threads allow_mixed_samples
    """,
    "analyze_network": """
        taxa metadata state_column individual_id_column pathways metabolites taxonomy covariates
        categorical phenotype_column n_features min_time_points min_prevalence feature_selection
        min_log_bayes_factor dynamics edge_rules max_gap search score max_parents
        prior_sample_size prior_variance n_bootstraps fdr n_folds n_partitions random_seed
        n_threads allow_mixed_samples
    """,
    "choose_topics": """
        table metadata state_column individual_id_column covariates categorical min_topics
        max_topics n_repeats num_partitions mixing kernel event_columns subject_curves n_steps
        learning_rate batch_size hidden_size device random_seed n_threads allow_mixed_samples
    """,
    "compare_networks": """
        taxa metadata state_column individual_id_column group_column pathways metabolites taxonomy
        covariates categorical phenotype_column n_features min_time_points min_prevalence
        feature_selection min_log_bayes_factor dynamics edge_rules max_gap search score
        max_parents prior_sample_size prior_variance n_bootstraps fdr random_seed n_threads
        allow_mixed_samples
    """,
    "evaluate": """
        table metadata state_column individual_id_column taxonomy covariates categorical n_topics
        mixing kernel event_columns subject_curves n_steps learning_rate batch_size hidden_size
        device n_folds tasks compare_with random_seed n_threads allow_mixed_samples
    """,
    "evaluate_network": """
        taxa metadata state_column individual_id_column pathways metabolites covariates
        categorical phenotype_column n_features min_time_points min_prevalence feature_selection
        min_log_bayes_factor dynamics edge_rules max_gap search score max_parents
        prior_sample_size prior_variance n_bootstraps fdr n_folds random_seed n_threads
        allow_mixed_samples
    """,
    "fit": """
        table metadata state_column individual_id_column covariates categorical n_topics mixing
        kernel event_columns subject_curves n_steps learning_rate batch_size hidden_size device
        random_seed n_threads allow_mixed_samples
    """,
    "fit_network": """
        taxa metadata state_column individual_id_column pathways metabolites covariates
        categorical phenotype_column n_features min_time_points min_prevalence feature_selection
        min_log_bayes_factor dynamics edge_rules max_gap search score max_parents
        prior_sample_size prior_variance n_bootstraps fdr random_seed n_threads
        allow_mixed_samples
    """,
    "simulate": """
        n_subjects n_time_points n_features n_topics time_effect group_effect exposure_effect
        subject_sd noise_sd autocorrelation missing_visits missing_values depth random_seed
    """,
}
