from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView


class SignInForm(AuthenticationForm):
    error_messages = AuthenticationForm.error_messages | {"invalid_login": "That email and password do not match."}

    def clean_username(self) -> str:
        """Addresses are stored in lower case."""
        return str(self.cleaned_data["username"]).lower()


sign_in = LoginView.as_view(template_name="console/sign_in.html", authentication_form=SignInForm)
sign_out = LogoutView.as_view()
